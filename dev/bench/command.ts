import { mkdir, writeFile } from 'node:fs/promises'
import { formatted } from '../reference/format.ts'
import { exclusively } from '../services/cache.ts'
import { openLab, type Lab } from './lab.ts'
import { parts } from './parts.ts'
import { race, type RaceResult } from './race.ts'
import { publish, type Result } from './results.ts'
import { readSettings, type Settings } from './settings.ts'
import { standings } from './standings.ts'
import { conditionsOf, resultTables } from './tables.ts'
import { loadWorkload, workloadNames } from './workload.ts'

const scratchFolder = '.cache/bench'

/** `npm run bench -- --help` lists the flags. */
export default async function bench(args: string[]): Promise<number> {
  const names = [...workloadNames(), ...Object.keys(parts)]
  const settings = readSettings(args, names)
  const results: Record<string, Result> = {}
  const races = new Map<string, RaceResult>()
  await mkdir(scratchFolder, { recursive: true })
  // Two runs at once would share the cached topics' folder, and the cores.
  await exclusively('bench', async () => {
    const lab = await openLab()
    try {
      for (const name of settings.chosen) {
        results[name] = { conditions: conditionsOf(settings), ...(await measure(lab, name, settings, races)) }
        await writeFile(
          `${scratchFolder}/results.json`,
          JSON.stringify({ settings, results, races: [...races.values()] }),
        )
        if (settings.publish) await publish('docs', results, names)
      }
    } finally {
      await lab.close()
    }
  })
  console.log(`\n${await formatted(resultTables(results), 'results.md')}`)
  console.log(`Every round is in ${scratchFolder}/results.json.`)
  if (settings.publish) console.log('docs/performance.md is up to date.')
  return 0
}

/** Adds a workload's rounds to `races`. */
async function measure(
  lab: Lab,
  name: string,
  settings: Settings,
  races: Map<string, RaceResult>,
): Promise<Omit<Result, 'conditions'>> {
  const part = parts[name]
  if (part) return { markdown: await part(lab, settings) }
  const result = await race(lab, name, await loadWorkload(name), settings)
  races.set(name, result)
  return { standings: standings(result) }
}
