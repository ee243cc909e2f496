// The agents of one setup, and the steps that run them.

import { port } from "./port.mjs"

const tree = (handle) => [handle, ...handle.children.flatMap(tree)]

const VERBS = {
  spawn(runtime, parent, { name, budget }) {
    const { id, error } = runtime.spawn(parent, name, budget)
    return { id, error }
  },
  post: (runtime, handle, { item }) => runtime.post(handle, item),
  wake: (runtime, handle, { prompt }) => runtime.wake(handle, prompt),
  wait: (runtime, handle, { options }) => runtime.wait(handle, options),
  turn(runtime, handle, { prompt }) {
    runtime.wake(handle, prompt)
    return runtime.wait(handle)
  },
  interrupt: (runtime, handle) => runtime.interrupt(handle),
  close: (runtime, handle, { options }) => runtime.close(handle, options),
  list: (runtime) => runtime.list(),
  runtimeResume: (runtime, _, { answer }) => runtime.resume(answer),
}

export class Agents {
  byName = new Map()

  constructor(options) {
    this.options = options
  }

  // Returns each agent as a tool.
  define(specs, tools, makeCallbacks) {
    for (const { name, description, agent } of specs) {
      const { uses = [], callbacks, ...rest } = agent
      const used = uses.map((wanted) => tools.find((tool) => tool.name === wanted))
      const spec = { ...rest, does: description, uses: { tools: used }, ...makeCallbacks(callbacks) }
      this.byName.set(name, port.agents.agent(name, spec))
    }
    const agents = [...this.byName.values()]
    // Teams are filled in last, so that they may form a cycle.
    for (const { spec } of agents) spec.team = spec.team?.map((name) => this.byName.get(name))
    return agents.map((agent) => agent.asTool(this.options))
  }

  close() {
    return this.runtime?.close(this.runtime.root, { force: true })
  }

  async perform(step) {
    if (step.do === "agentRun") {
      const { runtime, ...result } = await this.byName.get(step.name).run(step.prompt, this.options)
      this.runtime = runtime
      return result
    }
    const registry = Object.assign({}, ...[...this.byName.values()].map((one) => one.registry()))
    this.runtime ??= new port.agents.AgentRuntime({ ...this.options, registry })
    const handle = tree(this.runtime.root).find(({ id }) => id === (step.id ?? "root"))
    return VERBS[step.do](this.runtime, handle, step)
  }
}
