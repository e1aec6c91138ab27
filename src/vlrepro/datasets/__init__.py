"""A reader per dataset, from its official archives into plain tables."""
