"""Its decorators read their functions' source."""

module_collection_mode = "pyz+py"
