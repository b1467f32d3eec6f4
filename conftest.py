pytest_plugins = [
    "fixtures.backlog",
    "fixtures.compressed",
    "fixtures.galera",
    "fixtures.jam",
    "fixtures.jumbo",
    "fixtures.realtime",
    "fixtures.small_volume",
]
