"""Files to features in PyTorch and OpenVINO. It runs in the peers' environment, without zslkeras.

python -m benchmarks.peers.features BACKBONE ROUTE FILE_LIST FEATURES.npy
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms

SIZE, BATCH = 224, 16


class Photos(torch.utils.data.Dataset):
    def __init__(self, files, interpolation, draft):
        self.files, self.draft = files, draft
        normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.prepare = transforms.Compose(
            [transforms.Resize((SIZE, SIZE), interpolation), transforms.ToTensor(), normalise]
        )

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        image = Image.open(self.files[index])
        if self.draft:
            image.draft("RGB", (SIZE, SIZE))
        return self.prepare(image.convert("RGB"))


class ClassToken(torch.nn.Module):
    def __init__(self, name):
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(f"facebook/{name}")

    def forward(self, images):
        return self.model(pixel_values=images).last_hidden_state[:, 0]


def pytorch(model, tuned):
    has_bfloat16 = (
        torch.ops.mkldnn._is_mkldnn_bf16_supported() and "bf16" in Path("/proc/cpuinfo").read_text()
    )
    dtype = torch.bfloat16 if tuned and has_bfloat16 else torch.float32
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = model.to(dtype=dtype, memory_format=layout)

    def run(batches):
        with torch.inference_mode():
            return np.concatenate(
                [model(x.to(dtype=dtype, memory_format=layout)).float().numpy() for x in batches]
            )

    return run


def openvino(model, sample, int8, is_transformer):
    import openvino as ov

    converted = ov.convert_model(model, example_input=sample[0], input=list(sample[0].shape))
    if int8:
        import nncf

        kind = nncf.ModelType.TRANSFORMER if is_transformer else None
        converted = nncf.quantize(converted, nncf.Dataset([x.numpy() for x in sample]), model_type=kind)
    requests = ov.AsyncInferQueue(ov.compile_model(converted, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))
    results = {}
    requests.set_callback(
        lambda request, index: results.update({index: request.get_output_tensor().data.copy()})
    )

    def run(batches):
        results.clear()
        for index, image in enumerate(image for batch in batches for image in batch):
            requests.start_async(image[None].numpy(), index)
        requests.wait_all()
        return np.concatenate([results[index] for index in range(len(results))])

    return run


def main(backbone, route, file_list, out):
    import timm

    files, is_transformer = Path(file_list).read_text().splitlines(), backbone.startswith("dinov2")
    model = (
        ClassToken(backbone)
        if is_transformer
        else timm.create_model(f"{backbone}.tv_in1k", True, num_classes=0)
    )
    interpolation = transforms.InterpolationMode("bicubic" if is_transformer else "bilinear")
    photos = Photos(files, interpolation, draft=route != "pytorch")
    sample = [photos[index][None] for index in range(min(BATCH, len(photos)))]
    if route.startswith("pytorch"):
        run = pytorch(model.eval(), tuned=route == "pytorch-tuned")
    else:
        run = openvino(model.eval(), sample, route == "openvino-int8", is_transformer)
    run([torch.cat(sample)])
    started = time.perf_counter()
    features = run(DataLoader(photos, BATCH, num_workers=os.cpu_count()))
    seconds = time.perf_counter() - started
    np.save(out, features)
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
