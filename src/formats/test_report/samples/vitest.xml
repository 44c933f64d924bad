<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="2" errors="0" time="0.041014405">
    <testsuite name="a.test.mjs" timestamp="2026-12-26T12:36:13.476Z" hostname="host" tests="5" failures="1" errors="0" skipped="2" time="0.041014405">
        <testcase classname="a.test.mjs" name="sum &gt; adds" time="0.015613127">
        </testcase>
        <testcase classname="a.test.mjs" name="sum &gt; breaks" time="0.017383503">
            <failure message="no">
Unknown Error: no
            </failure>
        </testcase>
        <testcase classname="a.test.mjs" name="sum &gt; s" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.mjs" name="sum &gt; t" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.mjs" name="sum &gt; xf" time="0.000652456">
        </testcase>
    </testsuite>
    <testsuite name="b.test.mjs" timestamp="2026-12-26T12:36:13.501Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="b.test.mjs" name="b.test.mjs" time="0">
            <failure message="Cannot find package &apos;missing&apos; imported from /toy/v/b.test.mjs" type="Error">
Error: Cannot find package &apos;missing&apos; imported from /toy/v/b.test.mjs
 ❯ b.test.mjs:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
            </failure>
        </testcase>
    </testsuite>
</testsuites>
