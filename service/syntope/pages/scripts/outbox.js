// Sends what a person does in a labelling: in order, and again until the server has replied.
// Each record has an id, so the server stores it once however often it arrives. Until then the
// browser keeps a copy, which the next page of that labelling sends if this one is closed first.
const RETRY_MS = 1000, REPLY_WITHIN_MS = 15000;
const FINAL_REFUSALS = [400, 409, 410, 413, 422];

// `onChange` is called whenever `waiting` or `trouble` changes, with the server's reply if there is one.
function openOutbox(labellingId, onChange = () => {}, query = "") {
  const prefix = `outbox ${labellingId} `;
  const kept = Object.keys(localStorage).filter((key) => key.startsWith(prefix)).sort();
  const outbox = {
    waiting: kept.map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) })),
    trouble: null, // why the first of those has not been confirmed
    refused: [], // {body, error}, of the records that no form is waiting for
    send: add,
  };
  let isSending = false, lastTime = 0;

  // Gives a promise of the server's reply, with the record's `id`. It fails only if the record is refused.
  function add(fields, route = "answers") {
    const body = { id: newId(), labeller: labeller(), ...fields };
    lastTime = Math.max(Date.now(), lastTime + 1);
    const key = `${prefix}${lastTime} ${body.id}`;
    localStorage.setItem(key, JSON.stringify({ route, body }));
    const reply = new Promise((resolve, reject) => outbox.waiting.push({ key, route, body, resolve, reject }));
    reply.catch(() => {}); // an answer's refusal is shown anyway
    sendAll();
    return Object.assign(reply, { id: body.id });
  }

  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  async function sendFirst() {
    const { key, route, body, resolve, reject } = outbox.waiting[0];
    const silence = pause(REPLY_WITHIN_MS).then(() => ({ error: new Error("The server does not answer.") }));
    const sent = request(`labels/${labellingId}/${route}${query}`, body).then((reply) => ({ reply }), (error) => ({ error }));
    const { reply, error } = await Promise.race([sent, silence]);
    if (error && !FINAL_REFUSALS.includes(error.status)) {
      outbox.trouble = error.message;
      onChange();
      return pause(RETRY_MS);
    }
    outbox.waiting.shift();
    localStorage.removeItem(key);
    outbox.trouble = null;
    if (error && (route === "answers" || !reject)) outbox.refused.push({ body, error });
    onChange(reply, body);
    if (error) reject?.(error);
    else resolve?.(reply);
  }

  async function sendAll() {
    queueMicrotask(onChange);
    if (isSending) return;
    isSending = true;
    while (outbox.waiting.length) await sendFirst();
    isSending = false;
  }

  sendAll();
  return outbox;
}
