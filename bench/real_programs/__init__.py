"""Programs that nobody here wrote. Each module has programs(folder): titles and commands."""
