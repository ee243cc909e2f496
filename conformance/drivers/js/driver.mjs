// The JS port's driver (spec/driver.md). Usage: node driver.mjs PACKAGE_FOLDER

import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { Agents } from "./agents.mjs"
import { HOOKS, features, port, version } from "./port.mjs"

// What the last setup made. A call that outlives its setup keeps writing to the old one.
let world = { trace: [] }

// The port goes on changing what it hands out, so a report holds a copy.
const copy = (value) => JSON.parse(JSON.stringify(value))

function scripted(call, script) {
  const home = world
  let calls = 0
  return (input) => {
    const action = script[Math.min(calls++, script.length - 1)] ?? {}
    home.trace.push({ call, input: copy(input) })
    const finish = () => {
      if (action.cancel) home.controller?.abort()
      return perform(call, copy(action), input)
    }
    // onError and bodyTransform are not awaited, so a promise is made only when there is a wait.
    return action.sleepMs ? sleep(action.sleepMs).then(finish) : finish()
  }
}

function perform(call, action, input) {
  if ("throw" in action) throw new Error(action.throw)
  if ("return" in action) return action.return
  if ("answer" in action) return { id: input.id, ...action.answer }
  if ("merge" in action) return { ...input, ...action.merge }
  const result = toolResult(action)
  return result && call !== "tool" ? { result } : result
}

function toolResult({ result, pending, authRequired }) {
  if (pending) return port.pending(pending)
  if (authRequired) return port.authRequired(authRequired.url, authRequired.prompt)
  return result
}

function makeTool({ script, raw, http, readOnly, ...definition }) {
  const { name } = definition
  const play = scripted("tool", script)
  const run = async (args, ctx) =>
    play({ name, args, answer: ctx?.answer, request: ctx?.request, callId: ctx?.callId })
  let tool
  if (http) tool = port.httpTool({ ...definition, ...http })
  else if (raw) tool = { ...definition, source: "custom", execute: run }
  else tool = port.defineTool({ ...definition, run })
  if (readOnly) tool.hints = { readOnly, destructive: false, openWorld: false }
  return tool
}

const INPUTS = {
  beforeTool: ({ name, args, id, turn }) => ({ name, args, id, turn }),
  generate: ({ messages, tools, model }) => ({ messages, tools, model }),
  onError: (info) => ({ ...info, error: info.error?.message }),
}

function makeCallbacks(callbacks = {}) {
  const options = { hooks: {} }
  for (const [name, script] of Object.entries(callbacks)) {
    const play = scripted(name, script)
    const owner = HOOKS.includes(name) ? options.hooks : options
    owner[name] = (input) => play(INPUTS[name]?.(input) ?? input)
  }
  return options
}

function clientOptions({ storeDir, compactor, ...given }, callbacks) {
  const { summarize, ...options } = { ...given, ...makeCallbacks(callbacks) }
  if (storeDir) options.store = new port.FileConversationStore(storeDir)
  if (compactor) options.hooks.beforeLLM = port.agents.compactor({ ...compactor, summarize })
  return options
}

function makeTools(specs, { baseUrl, style, model, apiKey }) {
  const store = new port.InMemoryConversationStore()
  const plain = specs.filter((spec) => !spec.agent).map(makeTool)
  world.agents = new Agents({ llm: { baseUrl, style, model, apiKey }, store })
  const crew = specs.filter((spec) => spec.agent)
  return [...plain, ...world.agents.define(crew, plain, makeCallbacks)]
}

async function setup({ client, callbacks, tools = [], toolkit = {} }) {
  await world.agents?.close()
  await world.toolkit?.close()
  world = { trace: [] }
  const given = clientOptions(client ?? {}, callbacks)
  if (toolkit !== null) {
    const options = { builtins: false, ...toolkit, extraTools: makeTools(tools, given) }
    if (options.builtins === "default") delete options.builtins
    if (options.waitFor) options.waitFor = scripted("waitFor", options.waitFor)
    world.toolkit = await port.createToolkit(options)
  }
  if (client) world.client = (given.generate ? port.createInProcessClient : port.createClient)(given)
}

function context({ cancel, id, history }) {
  const ctx = { toolkit: world.toolkit, id, history }
  if (!cancel) return ctx
  const controller = (world.controller = new AbortController())
  if (cancel.afterMs === 0) controller.abort()
  else if (cancel.afterMs) setTimeout(() => controller.abort(), cancel.afterMs)
  return { ...ctx, signal: controller.signal }
}

async function stream(step, reply) {
  reply.events = []
  for await (const { result, ...event } of world.client.stream(step.prompt, context(step))) {
    reply.events.push(copy(event))
    reply.result = result
    if (reply.events.length === step.stopAfter) break
  }
}

function ask(step) {
  const on_text = step.onText ? scripted("onText", []) : undefined
  return world.client.ask(step.prompt, { ...context(step), on_text })
}

const conversation = (step) => (world.conversation ??= world.client.conversation(context(step)))

async function translate({ messages, options = {}, ...step }) {
  const toolkit = options.toolkit ? world.toolkit : undefined
  const request = { ...options, messages, toolkit, signal: context(step).signal }
  const { raw, ...value } = await world.client.translate(request)
  return value
}

const COMMANDS = { setup, stream, reset: (step) => conversation(step).reset() }

const RUNS = {
  run: (step) => world.client.run(step.prompt, context(step)),
  ask,
  send: (step) => conversation(step).send(step.prompt),
}

const VALUES = {
  stored: ({ id }) => world.client.conversationStore().get(id),
  metrics: () => world.client.metrics(),
  translate,
  together: ({ steps }) => Promise.all(steps.map(answer)),
  execute: ({ name, args }) => world.toolkit.execute(name, args),
  toOpenAI: () => world.toolkit.toOpenAI(),
  toAnthropic: () => world.toolkit.toAnthropic(),
  toGemini: () => world.toolkit.toGemini(),
  skillsPrompt: () => world.toolkit.skillsPrompt(),
  listSkills: ({ options }) => port.listSkills(options),
  mcpStatus: () => world.toolkit.mcpStatus(),
  pending: ({ request }) => port.pending(request),
  authRequired: ({ url, prompt }) => port.authRequired(url, prompt),
  pendingOf: ({ result }) => port.pendingOf(result),
  answerOutput: ({ id, output }) => port.answerOutput(id, output),
  answerDeclined: ({ id, reason }) => port.answerDeclined(id, reason),
  sanitize: ({ text }) => port.sanitize(text),
  estimateTokens: ({ messages }) => port.agents.estimateTokens(messages),
}

const ERROR_KINDS = { LlmHttpError: "provider", AbortError: "cancelled" }

function describe(error) {
  const { name, message = String(error), status, body, retryAfter } = error
  return { kind: ERROR_KINDS[name] ?? "other", message, status, body, retryAfter }
}

async function answer(step) {
  const reply = {}
  try {
    if (step.do in RUNS) reply.result = await RUNS[step.do](step)
    else if (step.do in VALUES) reply.value = (await VALUES[step.do](step)) ?? null
    else if (step.do in COMMANDS) await COMMANDS[step.do](step, reply)
    else reply.value = (await world.agents.perform(step)) ?? null
  } catch (error) {
    reply.error = describe(error)
  }
  return reply
}

const say = (message) => process.stdout.write(JSON.stringify(message) + "\n")
console.log = console.error // standard output is the protocol's

say({ protocol: 1, port: "js", version, features })
for await (const line of createInterface({ input: process.stdin })) {
  const step = JSON.parse(line)
  const reply = await answer(step)
  const trace = world.trace.splice(0)
  say({ seq: step.seq, ...reply, trace: trace.length ? trace : undefined })
}
await world.toolkit?.close()
process.exit() // the port's timers and kept-alive sockets would hold the process open
