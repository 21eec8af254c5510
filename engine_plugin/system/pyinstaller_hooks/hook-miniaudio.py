"""Its compiled half imports this from C."""

hiddenimports = ["_cffi_backend"]
