// A plugin that is a built-in sink under another name. Once each of FREEZE_WRITES connectors has a write of offset 1 in
// hand, it stops its own process. When that wakes, the writes go on before any timer has had its turn.
import { writeSync } from 'node:fs'

const [sink] = [(await import(process.env.FREEZING_SINK)).default].flat()
const held = []

function freezeWithOthers() {
  return new Promise((resume) => {
    if (held.push(resume) !== Number(process.env.FREEZE_WRITES)) return
    writeSync(2, 'Freezing\n')
    process.kill(process.pid, 'SIGSTOP')
    for (const release of held) release()
  })
}

export default {
  ...sink,
  name: 'FreezingSink',
  async open(config, context) {
    // As if the freeze had come just after the check.
    const unchecked = context.rawConfig['freezing.unchecked'] && { checkOwnership() {} }
    const opened = await sink.open(config, { ...context, ...unchecked })
    return {
      async write(batch, signal) {
        if (process.env.FREEZE_WRITES && batch.records.some(({ offset }) => offset === 1n)) await freezeWithOthers()
        await opened.write(batch, signal)
      },
      close: () => opened.close(),
    }
  },
}
