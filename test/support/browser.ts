import { chromium, type BrowserContextOptions } from 'playwright-core'
import type { Test } from 'tap'
import { onPath, tool } from '../../dev/services/tools.ts'

/** A page in a real Chromium, and whatever it did that a page must not: throw, break its policy, or call elsewhere. */
export async function openPage(t: Test, origin: string, options: BrowserContextOptions = {}) {
  const program = 'chromium-headless-shell'
  const executablePath = await tool({ program, apt: [program, 'fonts-liberation'] }).catch(
    (error) => onPath('chromium') ?? onPath('google-chrome') ?? Promise.reject(error),
  )
  const browser = await chromium.launch({ executablePath })
  t.teardown(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options })
  page.setDefaultTimeout(60_000)
  const faults: string[] = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('console', (message) => {
    if (message.type() === 'error' && !/^Failed to load resource/.test(message.text())) faults.push(message.text())
  })
  page.on('request', (request) => {
    if (!request.url().startsWith(`${origin}/`)) faults.push(`A request to ${request.url()}`)
  })
  return { page, faults }
}
