tensord_test(client_cpp)
