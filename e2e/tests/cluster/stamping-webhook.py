"""A mutating webhook that changes one of the writer's own fields, and never answers the same twice. It prints its port."""

import base64
import http.server
import json
import ssl
import uuid


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        annotations = request["object"]["metadata"].get("annotations", {})
        changes = {"/metadata/annotations": {**annotations, "example.test/stamp": str(uuid.uuid4())}}
        if request["object"]["spec"].get("ports"):
            changes["/spec/ports/0/targetPort"] = 15001
        elif "template" in request["object"]["spec"]:
            changes["/spec/template/spec/containers/0/image"] = "mirror.test/image"
        patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
        review["response"] = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
