// Loads the port from the folder named on the command line, and finds out what that version has.

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"

const root = process.argv[2]
const read = (file) => readFileSync(join(root, file), "utf8")

export const port = await import(pathToFileURL(join(root, "dist/index.js")))
export const { version } = JSON.parse(read("package.json"))

const clientTypes = read("dist/client.d.ts")
const coreTypes = read("dist/types.d.ts")

// The port ignores an option that it does not know, so only its published types can tell.
function members(types, name) {
  const body = types.match(new RegExp(`^export (?:interface|type) ${name}\\b.*\\{$([^]*?)^\\}`, "m"))
  return [...(body?.[1] ?? "").matchAll(/^ {4}(\w+)\??[:(]/gm)].map((match) => match[1])
}

const when = (present, ...words) => (present ? words : [])
const exported = (...names) => names.filter((name) => name in port)

export const HOOKS = members(clientTypes, "Hooks")
const OPTIONS = members(clientTypes, "ClientOptions")
const CALLBACKS = ["waitFor", "onError", "onMetric", "bodyTransform"]
const NOT_DATA = ["baseUrl", "style", "model", "apiKey", "hooks", "store", "fetch", ...CALLBACKS]

export const features = {
  steps: [
    ...["run", "stream", "ask", "send", "reset", "stored", "metrics", "translate", "together"],
    ...["execute", "toOpenAI", "toAnthropic", "toGemini", "skillsPrompt", "listSkills", "mcpStatus"],
    ...exported("pending", "authRequired", "pendingOf", "sanitize"),
    ...exported("answerOutput", "answerDeclined"),
    ...["estimateTokens", "agentRun", "spawn", "post", "wake", "wait", "turn", "interrupt"],
    ...["close", "list", "runtimeResume"],
  ],
  arguments: [
    ...["history", "id", "onText", "cancel", "stopAfter"],
    ...when(members(coreTypes, "ToolResult").includes("parts"), "parts"),
  ],
  styles: clientTypes.match(/type ClientStyle = (.*)/)[1].match(/\w+/g),
  client: [
    ...OPTIONS.filter((name) => !NOT_DATA.includes(name)),
    ...when(port.FileConversationStore, "storeDir"),
    "compactor",
  ],
  callbacks: [
    ...HOOKS,
    ...CALLBACKS.filter((name) => OPTIONS.includes(name)),
    ...members(clientTypes, "InProcessOptions").filter((name) => name === "generate"),
    "summarize",
  ],
  tool: ["raw", "http", "agent", ...when(members(coreTypes, "Tool").includes("hints"), "readOnly")],
  toolkit: [
    ...members(read("dist/toolkit.d.ts"), "ToolkitOptions"),
    ...when(/^ {4}run\(.*\n\s*toolkit\?:/m.test(clientTypes), "none"),
  ],
  actions: "sleepMs cancel throw return result pending authRequired answer merge".split(" "),
  extras: ["skills", "mcp-http"],
}
