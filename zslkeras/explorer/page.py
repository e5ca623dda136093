"""The explorer's controls, and what each sets off."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from zslkeras.explorer.form import UNNAMED, ClassForm
from zslkeras.explorer.workbench import Row, Workbench
from zslkeras.support.errors import InputError, ZslError

Values = dict[Any, Any]

_DAY = 24 * 3600


def _path(upload: dict[str, Any] | None) -> Path | None:
    return Path(upload["path"]) if upload and upload["path"] else None


def build_page(workbench: Workbench) -> gr.Blocks:
    # With `delete_cache`, Gradio also deletes the uploads when it stops.
    with gr.Blocks(title="zslkeras explorer", analytics_enabled=False, delete_cache=(_DAY, _DAY)) as page:
        photo, kept = gr.State(), gr.State([])
        gr.HTML(workbench.heading())
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                upload = gr.Image(label="Photo", sources=["upload", "clipboard"], buttons=[], height=230)
                with gr.Accordion(
                    "Describe a new class", visible=bool(workbench.attributes) or workbench.reads_names
                ):
                    form = ClassForm(workbench)
                    with gr.Row():
                        keep_button = gr.Button("Keep this class", size="sm")
                        forget_button = gr.Button("Forget new classes", size="sm")
                    folder = gr.Textbox(
                        lambda: str(workbench.free_folder()), label="Folder for the new model"
                    )
                    save_button = gr.Button("Save as a new model", variant="primary", size="md")
                    status = gr.HTML(elem_id="status")
            with gr.Column(scale=3, elem_id="answer"):
                advice = gr.HTML(elem_id="advice")
                result = gr.HTML(workbench.result(None, []), elem_id="result")

        def rows(values: Values) -> list[Row]:
            return [*values[kept], *filter(None, [form.row(values)])]

        def named_rows(values: Values) -> list[Row]:
            described = rows(values)
            if described and described[-1]["class"] == UNNAMED:
                raise InputError("Give the class a name first.")
            return described

        def show(values: Values) -> Values:
            try:
                return {result: workbench.result(values[photo], rows(values)), advice: ""}
            except ZslError as error:
                # A half-written description should not take the photo's answer away.
                return {
                    result: workbench.result(values[photo], values[kept]),
                    advice: workbench.message(str(error)),
                }

        def keep(values: Values) -> Values:
            described = named_rows(values)
            if len(described) == len(values[kept]):
                raise InputError("Describe a class first.")
            workbench.extended(described)
            names = ", ".join(row["class"] for row in described)
            return {
                kept: described,
                status: workbench.message(f"Kept, not yet saved: {names}."),
                **form.blank(),
            }

        def forget(values: Values) -> Values:
            return {kept: [], status: "", **form.blank()}

        def save(values: Values) -> Values:
            return {status: workbench.save(named_rows(values), values[folder])}

        def reporting_problems(action: Callable[[Values], Values]) -> Callable[[Values], Values]:
            def run(values: Values) -> Values:
                try:
                    return action(values)
                except ZslError as error:
                    return {status: workbench.message(str(error), is_problem=True)}

            return run

        quietly = {"show_progress": "hidden", "api_visibility": "private"}
        # Gradio leaves the file unopened, to be read or refused just as `predict` would.
        upload.change(_path, upload, photo, preprocess=False, trigger_mode="always_last", **quietly)
        changes = [control.change for control in (photo, kept, *form.controls)]
        inputs = {photo, kept, *form.controls}
        gr.on(changes, show, inputs, [result, advice], trigger_mode="always_last", **quietly)
        for button, action in ((keep_button, keep), (forget_button, forget), (save_button, save)):
            button.click(
                reporting_problems(action), {*inputs, folder}, [kept, status, *form.controls], **quietly
            )
    return page
