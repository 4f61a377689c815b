// @ts-check
// The pages are rendered by the server. These modules keep them live, and handle what a link cannot.
import "./bulk.js";
import "./forms.js";
import "./graph.js";
import "./keys.js";
import "./logs.js";
import "./replay.js";
import "./tips.js";
import { start } from "./live.js";

start();
if (document.getElementById("editor")) import("./editor.js");
