// Follows long work: #progress is fetched again each second, and the page is loaded again once the work has ended.

const PAUSE_MS = 1000;

async function follow() {
  const shown = document.getElementById("progress");
  try {
    const response = await fetch(location.href);
    if (response.status >= 500) throw new Error(response.statusText);
    const latest = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("progress");
    if (!latest) return location.reload();
    shown.replaceChildren(...latest.childNodes);
  } catch {
    shown.textContent = "The server cannot be reached, so how far this has come is unknown. Trying again…";
  }
  setTimeout(follow, PAUSE_MS);
}

setTimeout(follow, PAUSE_MS / 4);
