"""How the product is started and reached: its settings, pages, API and command line."""
