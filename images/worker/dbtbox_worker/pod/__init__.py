"""What a job needs in a Kubernetes pod, which has a network and no folder of the host's.

The pod has two containers. The job's begins in `entry`. The keeper runs no project code: it begins
in `keeper`, and the host runs `files` and `stream` in it. A container's own output goes to the
node's log, so all that matters travels on the streams of those two.
"""

GREETING = b"y"  # the first byte of each stream
