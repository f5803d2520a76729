"""Files of other tools, and our own exports: one reader a module, behind `importer`."""
