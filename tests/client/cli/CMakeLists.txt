tensord_test(client_cli)
tensord_add_subdirectories()
