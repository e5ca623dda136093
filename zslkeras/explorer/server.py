"""Serving the explorer to this machine alone."""

import contextlib
from collections.abc import Iterator
from importlib.resources import files

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from zslkeras.classifier import Classifier
from zslkeras.explorer.page import build_page
from zslkeras.explorer.workbench import Workbench
from zslkeras.support.errors import InputError

_HOST = "127.0.0.1"


@contextlib.contextmanager
def serve(classifier: Classifier, port: int | None = None) -> Iterator[str]:
    """Run the explorer in the background for the length of the block, and yield its address."""
    workbench = Workbench(classifier)
    workbench.warm_up()
    page = build_page(workbench)
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    try:
        # Whatever could open the page to others is stated, since GRADIO_* variables would otherwise decide.
        _, url, _ = page.launch(
            server_name=_HOST,
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            pwa=False,
            run_history=False,
            enable_monitoring=False,
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
            footer_links=[],
            theme=theme.set(body_text_color_subdued="*neutral_500"),
            css=files(__package__).joinpath("templates/explorer.css").read_text(encoding="utf-8"),
            # Another site could otherwise reach the page by pointing a name of its own at this machine.
            app_kwargs={
                "middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])]
            },
        )
    except OSError as error:
        raise InputError(
            f"Port {port or 7860} is in use or not allowed. Choose another with --port."
        ) from error
    try:
        yield url.rstrip("/")
    finally:
        page.close(verbose=False)
