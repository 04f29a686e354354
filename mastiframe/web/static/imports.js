// The Import pages: uploading files, and typing cow numbers by keyboard.

import { postRequest, showMessage } from "./app.js";

const dropZone = document.querySelector("#drop-zone");
let hasUnsavedWork = false;
addEventListener("beforeunload", (event) => hasUnsavedWork && event.preventDefault());

async function listEntryFiles(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const children = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!children.length) return files;
    for (const child of children) files.push(...await listEntryFiles(child));
  }
}

async function uploadFiles(files) {
  if (!files.length || hasUnsavedWork) return;
  const { maxFiles, maxBytes } = dropZone.dataset;
  if (files.length > maxFiles) return showMessage(`That is ${files.length} files. Import at most ${maxFiles} at a time.`);
  const progress = document.querySelector("#upload progress");
  progress.max = files.length;
  document.querySelector("#upload").hidden = false;
  hasUnsavedWork = true;
  try {
    const { url } = await (await postRequest("/imports")).json();
    const refused = [];
    for (const [index, file] of files.entries()) {
      progress.value = index;
      document.querySelector("#upload p").textContent = `Copying ${file.name} (${index + 1} of ${files.length})`;
      try {
        if (file.size > maxBytes) throw new Error(dropZone.dataset.sizeMessage);
        await postRequest(`${url}/files?${new URLSearchParams({ name: file.name, modified_ms: file.lastModified })}`, file);
      } catch (error) {
        refused.push([file.name, error.status || file.size > maxBytes ? error.message : "It could not be copied. Import it again."]);
      }
    }
    await postRequest(`${url}/start`, { refused, test_day: document.querySelector("#test-day").value || null });
    hasUnsavedWork = false;
    location.assign(url);
  } catch (error) {
    hasUnsavedWork = false;
    document.querySelector("#upload").hidden = true;
    showMessage(error.message);
  }
}

if (dropZone) {
  dropZone.querySelector("input").addEventListener("change", (event) => uploadFiles([...event.target.files]));
  addEventListener("dragover", (event) => { event.preventDefault(); dropZone.classList.add("active"); });
  addEventListener("dragleave", () => dropZone.classList.remove("active"));
  addEventListener("drop", async (event) => {
    event.preventDefault();
    dropZone.classList.remove("active");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const groups = await Promise.all(items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? listEntryFiles(entry) : [item.getAsFile()];
    }));
    uploadFiles(groups.flat());
  });
}

addEventListener("input", (event) => { hasUnsavedWork ||= event.target.form?.id === "names"; });
addEventListener("submit", () => { hasUnsavedWork = false; });
addEventListener("keydown", (event) => {
  const { form } = event.target;
  if (event.key !== "Enter" || form?.id !== "names" || event.target.type === "submit") return;
  event.preventDefault();
  const fields = [...form.querySelectorAll("input:not([type=hidden]), select, button")];
  const next = fields[fields.indexOf(event.target) + (event.shiftKey ? -1 : 1)];
  next?.focus();
  next?.select?.();
});
