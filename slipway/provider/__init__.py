"""Our Pulumi plugin. It observes hosts into facts, decides steps from facts, and acts."""
