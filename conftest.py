pytest_plugins = ["fixtures.backlog"]
