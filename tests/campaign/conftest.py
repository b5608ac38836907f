from toy_campaigns import plant  # noqa: F401
