import t from 'tap'
import { applyScenario, loadScenario, scenarioNames } from '../support/fixtures.ts'
import { sized } from '../support/sizes.ts'
import { startWorker } from '../support/worker.ts'

const crashes = scenarioNames().filter((name) => name.startsWith('crash-'))
const scenarios = ['bank-separate', 'bank-mixed', ...crashes].map(loadScenario)
const LIVE_IN_USUAL_RUN = /^(bank|crash-small|crash-key-change)-/
const worker = await startWorker(t)

for (const scenario of scenarios.filter(({ source }) => source.reproducible)) {
  t.test(`G3, G4: ${scenario.name}, as a backlog`, (t) => applyScenario(t, worker, scenario, 'backlog'))
  if (sized(!LIVE_IN_USUAL_RUN.test(scenario.name), false)) continue
  t.test(`G3, G4: ${scenario.name}, as it happened`, (t) => applyScenario(t, worker, scenario, 'live'))
}
