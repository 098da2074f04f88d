"""A port for a program that cannot be told to choose its own."""

import socket


def free_port():
    """Return a loopback port that the system will give to no other test in the next minute.

    The side that closes a connection first keeps its port in TIME_WAIT. The system then passes over that port, while a
    server that asks for it with SO_REUSEADDR, as servers do, still gets it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        accepted, _ = listener.accept()
        accepted.close()
        client.recv(1)  # returns once the close has arrived
        return listener.getsockname()[1]
