"""llama.cpp's libraries are loaded by path. Its server and chat formats would bring in packages that we never use."""

from PyInstaller.utils.hooks import collect_dynamic_libs

binaries = collect_dynamic_libs("llama_cpp", search_patterns=["*.dll", "*.dylib", "*.so", "*.so.?"])
excludedimports = ["openai", "PIL", "torch", "transformers"]
