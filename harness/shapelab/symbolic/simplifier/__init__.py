"""Named rewrite rules, and the driver that validates each use of one."""
