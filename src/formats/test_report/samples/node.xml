<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="sum" time="0.024811" disabled="0" errors="0" tests="2" failures="1" skipped="0" hostname="host">
		<testcase name="adds" time="0.001379" classname="test"/>
		<testcase name="breaks" time="0.000420" classname="test" failure="no">
			<failure type="testCodeFailure" message="no">
[Error [ERR_TEST_FAILURE]: no] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'no' }
			</failure>
		</testcase>
	</testsuite>
	<testcase name="s" time="0.000266" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testcase name="t" time="0.000179" classname="test" failure="later">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="later">
[Error [ERR_TEST_FAILURE]: later] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'later' }
		</failure>
	</testcase>
	<testcase name="hangs" time="0.088931" classname="test" failure="test timed out after 10ms">
		<failure type="testTimeoutFailure" message="test timed out after 10ms">
[Error [ERR_TEST_FAILURE]: test timed out after 10ms] { code: 'ERR_TEST_FAILURE', failureType: 'testTimeoutFailure', cause: 'test timed out after 10ms' }
		</failure>
	</testcase>
	<!-- tests 5 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 1 -->
	<!-- cancelled 1 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 1168.760276 -->
</testsuites>
