"""Engines translate single sentences. `base.Engine` is the interface; `translator.ENGINE_CLASSES` lists them."""
