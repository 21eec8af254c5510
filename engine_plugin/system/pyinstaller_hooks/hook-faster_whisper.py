"""The voice detector's model is data."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("faster_whisper")
