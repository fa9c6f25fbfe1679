import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { parseArgs } from 'node:util'
import { keepEvidence } from './evidence.ts'
import { otherSinks, startRig, type OtherSink } from './rig.ts'
import { runTrial } from './trial.ts'

const allSinks = ['postgres', ...Object.keys(otherSinks)]
const usage = `Usage: npm run torture -- [--minutes M] [--seed S] [--sinks ${allSinks.join()}] [--upgrade] [--keep]`

interface Arguments {
  minutes: number
  seed: number
  sinks: OtherSink[]
  /** Whether the run starts on the last release. */
  upgrade: boolean
  /** Whether a failure leaves everything running until Ctrl-C. */
  keep: boolean
}

/** `npm run torture` */
export default async function torture(args: string[]): Promise<number> {
  const { minutes, seed, sinks, upgrade, keep } = readArguments(args)
  const story: string[] = []
  const say = (line: string): void => {
    story.push(`${new Date().toISOString().slice(11, 23)} ${line}`)
    console.log(story.at(-1))
  }
  say(`Seed ${seed}`)
  const rig = await startRig(sinks, upgrade)
  try {
    console.log(`\n${(await runTrial(rig, { minutes, seed, say })).join('\n')}`)
  } catch (error) {
    say(`FAILED: ${error instanceof Error ? error.message : String(error)}`)
    const folder = await keepEvidence(rig, seed, story)
    if (keep) {
      const { elder, brokers, sourceUrl, postgres } = rig
      const places = [elder.process.url, brokers.address.bootstrap, sourceUrl, postgres.wholeUrl]
      console.log(`The logs are in ${folder}. Still running, until Ctrl-C:\n  ${places.join('\n  ')}`)
      await once(process, 'SIGINT')
    }
    throw new Error(`The run with --seed ${seed} has failed. The logs are in ${folder}`, { cause: error })
  }
  await rig.close()
  return 0
}

function readArguments(args: string[]): Arguments {
  const { values } = parseArgs({
    args,
    options: {
      minutes: { type: 'string', default: '30' },
      seed: { type: 'string', default: String(randomInt(1_000_000)) },
      sinks: { type: 'string', default: allSinks.join() },
      upgrade: { type: 'boolean', default: false },
      keep: { type: 'boolean', default: false },
    },
  })
  const [minutes, seed] = [Number(values.minutes), Number(values.seed)]
  const named = values.sinks.split(',').map((name) => name.trim().toLowerCase())
  const unknown = named.find((name) => !allSinks.includes(name))
  if (!(minutes > 0 && minutes < Infinity)) throw new Error(`--minutes must be a number above 0.\n${usage}`)
  if (!Number.isSafeInteger(seed)) throw new Error(`--seed must be a whole number.\n${usage}`)
  if (unknown !== undefined) throw new Error(`There is no sink named "${unknown}".\n${usage}`)
  if (!named.includes('postgres')) throw new Error(`--sinks must include postgres, whose states are judged.\n${usage}`)
  const sinks = (Object.keys(otherSinks) as OtherSink[]).filter((name) => named.includes(name))
  return { minutes, seed, sinks, upgrade: values.upgrade, keep: values.keep }
}
