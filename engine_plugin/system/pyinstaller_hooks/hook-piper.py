"""eSpeak's dictionaries, and the small models that Piper has for some scripts."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("piper", excludes=["img", "templates", "train"])
