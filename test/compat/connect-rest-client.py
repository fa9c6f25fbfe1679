"""Takes one connector through its whole life with kafka-connect-py, and prints what it saw as JSON."""

import json
import sys
import time

from kafka_connect import KafkaConnect
from requests import HTTPError, get

url, name, config = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
client = KafkaConnect(url, auth="ada:secret")


def until(read, wanted):
    deadline = time.monotonic() + 120
    while (found := read()) != wanted:
        if time.monotonic() > deadline:
            sys.exit(f"Wanted {wanted}, but found {found}")
        time.sleep(0.1)


def states():
    status = client.get_connector_status(name)
    return [part["state"] for part in [status["connector"], *status["tasks"]]]


def committed():
    # The client has no call for this.
    offsets = get(f"{url}/connectors/{name}/offsets", auth=("ada", "secret")).json()["offsets"]
    return [entry["offset"]["kafka_offset"] for entry in offsets]


seen = {"version": client.get_cluster_info()["version"]}
seen["plugins"] = [plugin["class"] for plugin in client.list_connector_plugins()]
seen["errors"] = client.validate_connector_config(config["connector.class"], {**config, "name": name})["error_count"]
client.create_connector({"name": name, "config": config})
until(states, ["RUNNING"] * 2)
until(lambda: client.list_connector_topics(name), {name: {"topics": [config["topics"]]}})
until(committed, [10])
client.reset_connector_topics(name)
seen["running"] = list(client.list_connectors(expand="status", state="running"))

client.pause_connector(name)
until(states, ["PAUSED"] * 2)
client.resume_connector(name)
client.update_connector(name, {**config, "tasks.max": 2})
until(states, ["RUNNING"] * 3)
seen["config"] = client.get_connector_config(name)
seen["tasks"] = [task["id"] for task in client.list_connector_tasks(name)]

seen["restart"] = client.restart_connector(name, include_tasks=True)["connector"]["state"]
client.restart_connector_task(name, 1)
until(lambda: client.get_connector_task_status(name, 1)["state"], "RUNNING")
client.stop_connector(name)
until(states, ["STOPPED"])

client.delete_connector(name)
try:
    client.get_connector(name)
except HTTPError as error:
    seen["deleted"] = error.response.status_code
print(json.dumps(seen))
