"""Says what each change of the settings is, as an `Edit` of the config. `config.edit` saves it."""
