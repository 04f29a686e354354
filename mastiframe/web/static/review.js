// The page of one frame under review.

import { postRequest, refreshLiveRegion, showMessage } from "./app.js";
import { OutlineEditor } from "./outline_editor.js";
import { ThermalView } from "./thermal_view.js";

const HTTP_CONFLICT = 409;
const HINTS = {
  adjust: "Drag a point to move it. The dashed line divides the quarters.",
  polygon: "Tap around the edge, then tap the first point again.",
  box: "Drag one box around it.",
};
const getElement = (id) => document.getElementById(id);
const settings = JSON.parse(getElement("editor").dataset.settings);
const editor = new OutlineEditor(getElement("overlay"), settings.width, settings.height);
/** The server's `{ review_id, decision, shapes }`, on which the local edits are based. */
let saved = settings.state;
let busyText = "";

function listChanges() {
  const isChanged = ([part, value]) => JSON.stringify(value) !== JSON.stringify(saved.shapes[part]);
  return Object.entries(editor.shapes).filter(isChanged);
}

function updateControls() {
  for (const key of ["region", "tool"]) {
    for (const button of document.querySelectorAll(`[data-${key}]`)) button.setAttribute("aria-pressed", button.dataset[key] === editor[key]);
  }
  const hasChanges = listChanges().length > 0 || editor.draft.length > 0;
  const isDone = saved.decision && !hasChanges;
  getElement("accept").firstChild.textContent = hasChanges ? "Save " : isDone ? "Next " : "Accept ";
  getElement("accept").disabled = Boolean(busyText);
  getElement("reject").disabled = Boolean(busyText) || saved.decision === "rejected";
  getElement("undo").disabled = Boolean(busyText) || !(editor.undoStack.length || editor.draft.length || saved.decision);
  getElement("hint").textContent = busyText
    || (isDone && editor.tool === "adjust" ? `Saved. She is now ${document.querySelector("#live .badge").textContent}.` : HINTS[editor.tool]);
}

async function runRequest(text, sendRequest) {
  if (busyText) return;
  busyText = text;
  showMessage("");
  updateControls();
  try {
    await sendRequest();
  } catch (error) {
    showMessage(error.message);
    if (error.status === HTTP_CONFLICT) await mergeServerState();
  }
  busyText = "";
  updateControls();
}

/** Base the local edits on another browser's review, so that saving again is a deliberate choice. */
async function mergeServerState() {
  const changes = listChanges();
  saved = await (await fetch(`${settings.url}/state`)).json();
  editor.resetShapes(saved.shapes);
  for (const [part, value] of changes) editor.replaceRegion(part, value);
  await refreshLiveRegion();
}

function sendReview(action, body) {
  return runRequest("Judging her again…", async () => {
    const state = await (await postRequest(`${settings.url}/${action}`, { review_id: saved.review_id, ...body })).json();
    await refreshLiveRegion();
    saved = state;
    editor.resetShapes(saved.shapes);
  });
}

const actions = {
  accept() {
    editor.closeDraft();
    if (editor.draft.length) return showMessage("An outline needs at least three points.");
    const changes = listChanges();
    if (saved.decision && !changes.length) return location.assign(`${settings.url}/next`);
    return sendReview("save", { decision: "accepted", changes: Object.fromEntries(changes) });
  },
  reject: () => sendReview("save", { decision: "rejected", changes: {} }),
  undo: () => (editor.undoStack.length || editor.draft.length ? editor.undoChange() : sendReview("undo", {})),
  clear: () => editor.replaceRegion(editor.region, []),
};
for (const [id, runAction] of Object.entries(actions)) getElement(id).addEventListener("click", runAction);
for (const button of document.querySelectorAll("[data-region], [data-tool]")) {
  button.addEventListener("click", () => editor.selectMode(button.dataset));
}
addEventListener("keydown", (event) => {
  if (event.altKey || event.repeat || ((event.ctrlKey || event.metaKey) && event.key !== "z")) return;
  document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toUpperCase())}"]`)?.click();
});
addEventListener("beforeunload", (event) => listChanges().length && event.preventDefault());
editor.addEventListener("change", updateControls);
editor.addEventListener("box", ({ detail: box }) => runRequest("Finding the outline…", async () => {
  const { region } = editor;
  const { polygons } = await (await postRequest(`${settings.url}/box`, { box })).json();
  editor.tool = "adjust";
  editor.replaceRegion(region, polygons);
}));

getElement("stage").style.setProperty("--aspect", settings.width / settings.height);
editor.resetShapes(saved.shapes);

const values = new Float32Array(await (await fetch(`${settings.url}/values`)).arrayBuffer());
const view = new ThermalView(getElement("image"), values, settings.palette);
const [low, high] = document.querySelectorAll("#scale input");

function applyScale(event) {
  if (high.valueAsNumber <= low.valueAsNumber) {
    if (event.target === low) low.value = high.valueAsNumber - Number(low.step);
    else high.value = low.valueAsNumber + Number(low.step);
  }
  for (const input of [low, high]) input.previousElementSibling.textContent = input.value;
  view.drawImage(low.valueAsNumber, high.valueAsNumber);
}

getElement("scale").addEventListener("input", applyScale);
getElement("scale").querySelector("i").style.background = `linear-gradient(to right, ${settings.palette})`;
applyScale({});
editor.addEventListener("point", ({ detail: point }) => {
  const value = view.getValue(point);
  getElement("readout").textContent = settings.has_celsius && !Number.isNaN(value) ? `${value.toFixed(1)} °C` : "No temperature";
});
getElement("editor").dataset.ready = "";
