pytest_plugins = [
    "fixtures.backlog",
    "fixtures.compressed",
    "fixtures.jam",
    "fixtures.realtime",
    "fixtures.small_volume",
]
