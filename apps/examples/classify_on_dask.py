"""Classifies many photos on a Dask cluster: classify_on_dask.py MODEL PHOTO... [--scheduler ADDRESS].

The model is compiled once, here. The session travels to the workers by pickle, and each picks the code for its own
CPU; they need the quench package and the photos, but no compiler. Without --scheduler, a local cluster is started.
"""

import argparse
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster
from PIL import Image, ImageOps

import quench

SIDE = 224


def classify(photo: Path, session: quench.Session) -> int:
    with Image.open(photo) as image:
        pixels = np.asarray(ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (SIDE, SIDE)))
    scores = session.run(None, {session.get_inputs()[0].name: pixels.reshape(1, SIDE, 3 * SIDE)})[0]
    return int(scores.argmax())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ImageNet classifier")
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
    arguments = parser.parse_args()

    session = quench.compile(arguments.model, options=["--pixels", "rgb", "--preset", "imagenet"])
    cluster = arguments.scheduler or LocalCluster(host="127.0.0.1", n_workers=2, dashboard_address=None)
    with Client(cluster) as client:
        on_workers = client.scatter(session, broadcast=True)
        classes = client.gather(
            client.map(classify, [photo.absolute() for photo in arguments.photos], session=on_workers)
        )
    for photo, index in zip(arguments.photos, classes, strict=True):
        print(f"{photo}: class {index}")


if __name__ == "__main__":
    main()
