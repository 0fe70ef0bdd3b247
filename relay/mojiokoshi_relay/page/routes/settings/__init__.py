"""The screens of the settings. They show the file as it is, which may be newer than the relay."""
