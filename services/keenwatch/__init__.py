"""Keenwatch: says when, where and what is abnormal in video, with frozen vision-language models."""
