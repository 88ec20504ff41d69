#!/bin/sh
# Stands in for a camera, such as: ffmpeg -f v4l2 -i /dev/video0 -frames:v 10 -f mjpeg -
head -c 200000 /dev/urandom
