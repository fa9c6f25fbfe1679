import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { format, resolveConfig } from 'prettier'
import { exclusively } from '../services/cache.ts'
import { chart } from './chart.ts'
import { measureCluster } from './cluster.ts'
import { measureIdleDelay, type Delays } from './delay.ts'
import { openLab } from './lab.ts'
import { race, type RaceResult } from './race.ts'
import { clusterCosts, idleDelay, readSettings, type Settings } from './settings.ts'
import { standings } from './standings.ts'
import { resultTables } from './tables.ts'
import { loadWorkload, workloadNames, type Workload } from './workload.ts'

const page = 'docs/performance.md'
const region = /(?<=<!-- bench:start -->)[^]*(?=<!-- bench:end -->)/
const scratchFolder = '.cache/bench'

/** `npm run bench -- --help` lists the flags. */
export default async function bench(args: string[]): Promise<number> {
  const settings = readSettings(args)
  // Two runs at once would share the cached topics' folder, and the cores.
  const { results, delays, others } = await exclusively('bench', () => measure(settings))
  const rows = standings(results)
  const tables = await markdown(resultTables(rows, delays, others, settings))
  console.log(`\n${tables}`)

  await mkdir(scratchFolder, { recursive: true })
  await writeFile(`${scratchFolder}/results.json`, JSON.stringify({ settings, results, delays, others }))
  await writeFile(`${settings.publish ? 'docs' : scratchFolder}/performance.svg`, chart(rows))
  if (settings.publish) {
    const section = `\n\n![Changes a second, by workload](performance.svg)\n\n${tables}\n`
    await writeFile(
      page,
      (await readFile(page, 'utf8')).replace(region, () => section),
    )
  }
  console.log(`Every run is in ${scratchFolder}/results.json.${settings.publish ? ` ${page} is up to date.` : ''}`)
  return 0
}

interface Measurements {
  results: RaceResult[]
  delays: Delays | undefined
  others: string[]
}

async function measure(settings: Settings): Promise<Measurements> {
  const workloads = await chosenWorkloads(settings)
  const lab = await openLab()
  try {
    const results: RaceResult[] = []
    for (const [name, workload] of workloads) results.push(await race(lab, name, workload, settings))
    const delays = settings.workloads.includes(idleDelay) ? await measureIdleDelay(lab, settings) : undefined
    const others = settings.workloads.includes(clusterCosts) ? [await measureCluster(lab, settings)] : []
    return { results, delays, others }
  } finally {
    await lab.close()
  }
}

/** A ratio counts only within one run, so a workload whose peer stands in for another's runs too. */
async function chosenWorkloads({ workloads, contenders }: Settings): Promise<Map<string, Workload>> {
  const chosen = new Map<string, Workload>()
  for (const name of workloads.filter((candidate) => workloadNames().includes(candidate))) {
    const workload = await loadWorkload(name)
    const { peerFrom } = workload
    if (peerFrom && contenders.includes('peer')) chosen.set(peerFrom, await loadWorkload(peerFrom))
    chosen.set(name, workload)
  }
  return chosen
}

async function markdown(text: string): Promise<string> {
  return format(text, { ...(await resolveConfig(page)), filepath: page })
}
