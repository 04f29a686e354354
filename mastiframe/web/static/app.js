// Shared by every page: requests, error messages, and refreshing the element `#live`.

const POLL_INTERVAL_MS = 1000;
const OFFLINE_MESSAGE = "No connection to mastiframe, so nothing was saved. Check that it is running, and try again.";
const message = document.querySelector("#message");

export function showMessage(text) {
  message.textContent = text;
}

/** POST `body` and return the response. Throws an Error with the server's message and `status`. */
export async function postRequest(url, body) {
  const isJson = body?.constructor === Object;
  const headers = { Accept: "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: isJson ? JSON.stringify(body) : body })
    .catch(() => { throw new Error(OFFLINE_MESSAGE); });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

let refreshCount = 0;

/** Replace `#live` with the server's current version, keeping open disclosures and the focus. */
export async function refreshLiveRegion() {
  const refreshIndex = ++refreshCount;
  const response = await fetch(location.href);
  if (!response.ok) return;
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("#live");
  const current = document.querySelector("#live");
  if (refreshIndex !== refreshCount || !next) return;
  for (const details of current.querySelectorAll("details[id][open]")) {
    next.querySelector(`#${details.id}`)?.setAttribute("open", "");
  }
  const focusedId = current.contains(document.activeElement) && document.activeElement.id;
  current.replaceWith(next);
  (focusedId ? document.getElementById(focusedId) : next.querySelector("[autofocus]"))?.focus({ preventScroll: true });
}

let pendingSubmission = Promise.resolve();
let busyCount = 0;
let isPointerDown = false;
addEventListener("pointerdown", () => { isPointerDown = true; });
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => { isPointerDown = false; });

async function pollForChanges() {
  const version = document.querySelector("#live")?.dataset.version;
  // A refresh between a press and its release would swallow the tap.
  if (version && !document.hidden && !busyCount && !isPointerDown) {
    try {
      if (version === "always" || version !== await (await fetch("/version")).text()) await refreshLiveRegion();
      document.querySelector("#offline").hidden = true;
    } catch {
      document.querySelector("#offline").hidden = false;
    }
  }
  setTimeout(pollForChanges, POLL_INTERVAL_MS);
}

/** Post a form of `data-inline` without leaving the page. Requests are sent in order. */
function submitInline(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const isPressed = button.getAttribute("aria-pressed") === "true";
  // The next tap may come before the server answers, so the form shows the result at once.
  if (form.elements.previous) {
    if (isPressed) body.set(button.name, "");
    form.elements.previous.value = body.get(button.name);
  } else {
    body.set(button.name, isPressed ? "" : button.value);
  }
  for (const other of form.querySelectorAll("[aria-pressed]")) other.setAttribute("aria-pressed", other === button && !isPressed);
  busyCount += 1;
  refreshCount += 1;
  showMessage("");
  pendingSubmission = pendingSubmission
    .then(() => postRequest(form.action, body))
    .catch((error) => showMessage(error.message))
    .then(() => { busyCount -= 1; document.querySelector("#live").dataset.version = "stale"; });
}

addEventListener("submit", (event) => {
  if (event.target.dataset.inline === undefined) return;
  event.preventDefault();
  submitInline(event.target, event.submitter);
});
message.addEventListener("click", () => showMessage(""));
setTimeout(pollForChanges, POLL_INTERVAL_MS);
