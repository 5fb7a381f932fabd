"""Finds edges with OpenCV on two threads. It knows nothing of the profiler."""

import cv2
import numpy

cv2.setNumThreads(2)
random = numpy.random.default_rng(1)
images = {it: random.integers(0, 255, (it, it, 3), dtype=numpy.uint8) for it in (400, 3000)}


def find_edges(side: int) -> None:
    gray = cv2.cvtColor(images[side], cv2.COLOR_BGR2GRAY)
    cv2.Canny(cv2.GaussianBlur(gray, (3, 3), 0), 50, 150)


for _ in range(5):
    find_edges(400)
