"""Finds edges with OpenCV on two threads. It knows nothing of the profiler."""

import cv2
import numpy

cv2.setNumThreads(2)


def find_edges(side: int) -> None:
    image = numpy.random.default_rng(1).integers(0, 255, (side, side, 3), dtype=numpy.uint8)
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    cv2.Canny(cv2.GaussianBlur(gray, (3, 3), 0), 50, 150)


for _ in range(5):
    find_edges(400)
