"""PID 1 of the keeper. It lasts as long as `files`, which lasts as long as the host's stream."""

from dbtbox_worker.pod import meeting

if __name__ == "__main__":
    meeting.wait("keeper").recv(1)
