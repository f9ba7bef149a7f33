// Pads a tensor at a steady rate, and checks every answer. The service is found
// by reflection.
//
//   k6 run -e SERVER=127.0.0.1:8001 -e RATE=200 -e DURATION=10s deploy/load/k6.js

import { check } from "k6";
import grpc from "k6/net/grpc";
import encoding from "k6/encoding";

export const options = {
  scenarios: {
    steady: {
      executor: "constant-arrival-rate",
      rate: Number(__ENV.RATE || 200),
      duration: __ENV.DURATION || "10s",
      preAllocatedVUs: 32,
    },
  },
  thresholds: {
    checks: ["rate==1"],
    dropped_iterations: ["count==0"],
    grpc_req_duration: [`p(99)<${__ENV.MAX_P99_MS || 50}`],
  },
};

const base64 = (values) => encoding.b64encode(new Float32Array(values).buffer);
const ramp = Array.from({ length: 256 }, (_, i) => i);
const request = {
  input: { dtype: "FLOAT32", shape: [ramp.length], data: base64(ramp) },
  steps: [{ pad: { begin: [2], mode: "REFLECT" } }],
};
const expected = base64([2, 1, ...ramp]);

const client = new grpc.Client();
let connected = false;

// A call that throws would otherwise count toward no threshold.
function run() {
  try {
    if (!connected) {
      const server = __ENV.SERVER || "127.0.0.1:8001";
      client.connect(server, { plaintext: true, reflect: true, timeout: "3s" });
      connected = true;
    }
    return client.invoke("tensord.v1.TensorService/Run", request);
  } catch (error) {
    console.error(`${error}`);
    return {};
  }
}

export default function () {
  check(run(), {
    "the answer is right": ({ status, message }) =>
      status === grpc.StatusOK && message.output.data === expected,
  });
}
