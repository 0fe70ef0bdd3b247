// Readers' devices on Element's crypto engine. A command a line on stdin, a reply a line on stdout.
const { createInterface } = require("node:readline");
const sdk = require(process.argv[2]);

const ENDPOINTS = {
  [sdk.RequestType.KeysUpload]: "keys/upload",
  [sdk.RequestType.KeysQuery]: "keys/query",
  [sdk.RequestType.KeysClaim]: "keys/claim",
  [sdk.RequestType.SignatureUpload]: "keys/signatures/upload",
};
const apps = new Map();

class App {
  constructor(url, token, machine) {
    Object.assign(this, { url, token, machine, since: null });
  }

  async call(method, path, body) {
    const headers = { Authorization: `Bearer ${this.token}` };
    const reply = await fetch(`${this.url}/_matrix/client/v3/${path}`, { method, headers, body });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path}: ${reply.status} ${text}`);
    return text;
  }

  async send(request) {
    const reply =
      request.type === sdk.RequestType.ToDevice
        ? await this.call("PUT", `sendToDevice/${request.event_type}/${request.txn_id}`, request.body)
        : await this.call("POST", ENDPOINTS[request.type], request.body);
    if (request.id) await this.machine.markRequestAsSent(request.id, request.type, reply);
  }

  async flush() {
    for (const request of await this.machine.outgoingRequests()) await this.send(request);
  }

  lookUp(user) {
    return this.send(this.machine.queryKeysForUsers([new sdk.UserId(user)]));
  }

  async sync() {
    // A homeserver answers a repeated request from its cache, so each filter differs.
    const filter = JSON.stringify({ room: { rooms: [] }, presence: { types: [`${Math.random()}`] } });
    for (;;) {
      const query = new URLSearchParams({ filter, ...(this.since && { since: this.since }) });
      const synced = JSON.parse(await this.call("GET", `sync?${query}`));
      const events = synced.to_device?.events ?? [];
      this.since = synced.next_batch;
      await this.machine.receiveSyncChanges(
        JSON.stringify(events),
        new sdk.DeviceLists(),
        new Map(Object.entries(synced.device_one_time_keys_count ?? {})),
        new Set(synced.device_unused_fallback_key_types),
      );
      if (!events.length) return this.flush();
    }
  }

  async makeIdentity() {
    const requests = await this.machine.bootstrapCrossSigning(true);
    if (requests.uploadKeysRequest) await this.send(requests.uploadKeysRequest);
    await this.call("POST", "keys/device_signing/upload", requests.uploadSigningKeysRequest.body);
    await this.send(requests.uploadSignaturesRequest);
    await this.lookUp(this.machine.userId.toString());
  }

  // What Element's /verify does. Gives the device's fingerprint.
  async verify(deviceId) {
    await this.lookUp(this.machine.userId.toString());
    const device = await this.machine.getDevice(this.machine.userId, new sdk.DeviceId(deviceId));
    await this.send(await device.verify());
    return device.ed25519Key.toBase64();
  }

  async decrypt(roomId, sender, events, strict) {
    await this.lookUp(sender);
    await this.sync();
    const trust = strict ? sdk.TrustRequirement.CrossSigned : sdk.TrustRequirement.Untrusted;
    const results = [];
    for (const event of events) {
      try {
        const room = new sdk.RoomId(roomId);
        const settings = new sdk.DecryptionSettings(trust);
        const opened = await this.machine.decryptRoomEvent(JSON.stringify(event), room, settings);
        const { code } = opened.shieldState(false);
        results.push({ event: JSON.parse(opened.event), warning: sdk.ShieldStateCode[code] });
      } catch (error) {
        if (!(error instanceof sdk.MegolmDecryptionError)) throw error;
        results.push({ error: error.withheldCode ?? sdk.DecryptionErrorCode[error.code] });
      }
    }
    return results;
  }

  // The sessions whose keys the app would pass on to someone whom its user invites.
  async keysForInvitee(roomId) {
    const bundle = await this.machine.buildRoomKeyBundle(new sdk.RoomId(roomId));
    const keys = bundle ? JSON.parse(Buffer.from(sdk.Attachment.decrypt(bundle))).room_keys : [];
    return (keys ?? []).map((key) => key.session_id);
  }

  decryptFile(base64, file) {
    const encrypted = new sdk.EncryptedAttachment(Buffer.from(base64, "base64"), JSON.stringify(file));
    return Buffer.from(sdk.Attachment.decrypt(encrypted)).toString("base64");
  }
}

async function run({ token, command, values }) {
  if (command !== "start") return apps.get(token)[command](...values);
  const [url, user, deviceId] = values;
  const machine = await sdk.OlmMachine.initialize(new sdk.UserId(user), new sdk.DeviceId(deviceId));
  apps.set(token, new App(url, token, machine));
  return apps.get(token).flush();
}

async function main() {
  await sdk.initAsync();
  // The engine logs to the console, and stdout is for replies.
  console.log = console.info = console.debug = console.warn = () => {};
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = await run(JSON.parse(line)).then(
      (result) => ({ result: result ?? null }),
      (error) => ({ failure: `${error.stack ?? error}` }),
    );
    process.stdout.write(`${JSON.stringify(reply)}\n`);
  }
  process.exit(0);
}

main();
