import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { answers, freePort, loopback } from '../ports.ts'
import { defineServer } from '../server.ts'
import { tool } from '../tools.ts'

export interface PrometheusOptions {
  /** Workers as host:port, to scrape each second as the job `penstock`. */
  targets?: readonly string[]
  ruleFiles?: readonly string[]
}

function install(): Promise<string> {
  return tool({ program: 'prometheus', conda: ['prometheus'], apt: ['prometheus'] })
}

export default defineServer({
  install,
  async start(site, { targets = [], ruleFiles = [] }: PrometheusOptions = {}): Promise<{ url: string }> {
    const address = `${loopback}:${await freePort()}`
    const [data, file] = [join(site.directory, 'data'), join(site.directory, 'prometheus.yml')]
    const config = {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: ruleFiles,
      scrape_configs: [{ job_name: 'penstock', static_configs: [{ targets }] }],
    }
    await writeFile(file, JSON.stringify(config))
    await site.launch({
      name: 'prometheus',
      program: await install(),
      args: [`--config.file=${file}`, `--storage.tsdb.path=${data}`, `--web.listen-address=${address}`],
      ready: () => answers(`http://${address}/-/ready`),
    })
    return { url: `http://${address}` }
  },
})
