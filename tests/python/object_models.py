"""Detectors of 64x64 pixels whose rows end in mask coefficients, key points or an angle."""

import numpy as np

from picture_models import fixed_answers, head_output, with_metadata

NAMES = ["cat", "dog", "bear"]


def rows_with(head, boxes, further):
    """`further` has a row of fields for each of `boxes`."""
    rows = head_output(head, boxes)[0]
    rows = rows.T if head == "yolov8" else rows
    extra = np.zeros((len(rows), np.shape(further)[1]))
    extra[: len(boxes)] = further
    rows = np.c_[rows, extra]
    return (rows.T if head == "yolov8" else rows)[None]


def task_model(task, boxes, further, head="yolov8", shape=(1, 3, 64, 64), **others):
    rows = rows_with(head, boxes, further)
    if task == "obb" and head == "end-to-end":
        corners = rows[0, :, :4].copy()
        rows[0, :, :4] = np.c_[
            (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
        ]
    path = fixed_answers(shape, output0=rows, **others)
    metadata = {
        "task": task,
        "names": str(NAMES),
        "stride": "32",
        "end2end": str(head == "end-to-end"),
    }
    return with_metadata(path, metadata)


def random_boxes(random, count):
    """Best first."""
    corners = random.uniform(0, 36, (count, 2))
    scores = np.sort(random.uniform(0.3, 0.95, count))[::-1]
    return np.c_[
        corners, corners + random.uniform(10, 28, (count, 2)), scores, random.integers(0, 3, count)
    ]


def random_segmenter(random, count=12, **options):
    """Gives the model, its prototypes, and the coefficients of each box."""
    prototypes = random.normal(0.3, 1, (1, 4, 16, 16))
    coefficients = random.uniform(0, 1, (count, 4))
    model = task_model(
        "segment", random_boxes(random, count), coefficients, output1=prototypes, **options
    )
    return model, prototypes[0], coefficients


def class_map_of(found):
    return sum(each.mask * each.class_id for each in found)
