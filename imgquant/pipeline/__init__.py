"""One input, from bytes to bytes. The only stage that reads `Options`; nothing here touches the file system."""
