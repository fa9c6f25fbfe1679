import t from 'tap'
import { run } from '../../dev/services/run.ts'

/** `npm run torture`, less the build if `npm test` has just made one. */
function torture(...args: string[]) {
  const entry = process.env.PENSTOCK_BUILT ? ['--import', './dev/typescript.mjs', 'dev/main.ts'] : ['dev/launch.mjs']
  return run(process.execPath, [...entry, 'torture', ...args])
}

t.test('G1 to G4: real Debezium, three brokers and three workers, with each server killed once', async (t) => {
  // This seed deals every kind of fault early, so three rounds are enough.
  const output = await torture('--minutes', '0.1', '--seed', '6', '--sinks', 'postgres')
  t.comment(output.slice(output.indexOf('Survived')))
  for (const kind of [
    ...['source connector killed', 'broker killed', 'target killed', 'worker killed', 'worker frozen'],
    ...['connections cut', 'connections stalled', 'reply to COMMIT lost', 'config changed'],
    ...['source connector stopped', 'topics changed'],
  ]) {
    t.match(output, new RegExp(`^ +\\d+ ${kind}$`, 'm'))
  }
  t.match(output, /accounted for all \d+ records: \d+ applied, \d+ repeats/, 'G8')
  t.ok(Number(/found (\d+) states/.exec(output)?.[1]) >= 3, 'the judge saw the copy change')
})
