// Trying a draft script from the editor.

import { watchProbe } from "./live.js";
import { runOnSubmit } from "./run.js";

runOnSubmit(document.getElementById("editor"), () => {
  const handlers = watchProbe();
  document.getElementById("run").scrollIntoView({ block: "nearest" });
  return handlers;
});
