"""What `zoo.discover` is made of: its sources, its findings, and their text and drawing."""
