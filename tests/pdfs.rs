//! PDFs as pre-reads: their words and numbers come out as printed, and a bad one is refused with its cause.

use crate::common::{Bench, Ran};

const HELVETICA: &str = "/Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding";

fn stream(dictionary: &str, content: &str) -> String {
    format!("<< {dictionary} /Length {} >>\nstream\n{content}\nendstream", content.len())
}

/// One page. `more` are the objects from 6 on; the first is also the form `/X`.
fn pdf(content: &str, font: &str, more: &[&str]) -> String {
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 612 792] >>",
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F 5 0 R >> /XObject << /X 6 0 R >> >> >>",
        content,
        &format!("<< /Type /Font {font} >>"),
    ];
    let size = objects.len() + more.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects.iter().chain(more)) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
}

fn launch(pdf: &str) -> (Bench, Ran) {
    let bench = Bench::with_agent("exit 1");
    bench.write("a.pdf", pdf);
    let ran = bench.run(&["goal", "Open a shop?", "--pre-read", "a.pdf"]);
    (bench, ran)
}

fn lines(content: &str, font: &str, more: &[&str]) -> Vec<String> {
    let (bench, ran) = launch(&pdf(&stream("", content), font, more));
    ran.exits(1);
    let text = bench.artifact("pre-read.md");
    text.split_once("[page 1]\n").unwrap().1.lines().filter(|line| !line.is_empty()).map(Into::into).collect()
}

#[test]
fn the_cells_of_a_table_stay_apart_and_in_their_columns() {
    let table = "BT /F 10 Tf 72 700 Td (North) Tj 60 0 Td (120) Tj 60 0 Td (3400) Tj \
                 -120 -14 Td (South) Tj 120 0 Td (56) Tj -120 -14 Td [(East) -4000 (7) -5444 (8)] TJ ET";
    let expected =
        ["North       120         3400", "South                   56", "East        7           8"];
    assert_eq!(lines(table, HELVETICA, &[]), expected);
    assert_eq!(lines(&format!("0 1 -1 0 800 0 cm {table}"), HELVETICA, &[]), expected);
}

#[test]
fn ligatures_become_their_letters() {
    let font = "/Subtype /Type1 /BaseFont /Own /FirstChar 1 /LastChar 2 /Widths [500 500] \
                /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /fi /ffl] >>";
    assert_eq!(lines(r"BT /F 10 Tf (Pro\001ts ba\002e) Tj ET", font, &[]), ["Profits baffle"]);
}

#[test]
fn a_font_with_one_width_for_a_range_of_glyphs_joins_no_numbers() {
    let font =
        "/Subtype /Type0 /BaseFont /Own /Encoding /Identity-H /DescendantFonts [7 0 R] /ToUnicode 6 0 R";
    let letters = stream("", "2 beginbfrange\n<0001> <0009> <0031>\n<000A> <000A> <00660069>\nendbfrange");
    let widths = "<< /Type /Font /Subtype /CIDFontType2 /FontDescriptor << /Flags 4 >> /W [1 10 500] >>";
    let content = "BT /F 10 Tf <000100020003> Tj 20 0 Td <0004> Tj 10 0 Td <000A000B> Tj ET";
    assert_eq!(lines(content, font, &[&letters, widths]), ["123 4 fi\u{fffd}"]);
}

#[test]
fn text_is_found_in_forms_and_after_either_quote_operator() {
    let form = stream("/Subtype /Form", "BT /F 10 Tf (Three) Tj ET");
    let content = "/Unknown cs BT /F 10 Tf 14 TL 0 99 Td (One) ' 0 0 (Two) \" ET /X Do";
    assert_eq!(lines(content, HELVETICA, &[&form]), ["One", "Two", "Three"]);
}

#[test]
fn a_pdf_that_would_crash_the_parser_is_refused() {
    let endless = pdf(&stream("", "/X Do"), HELVETICA, &[&stream("/Subtype /Form", "/X Do")]);
    for file in [endless, pdf(&stream("", "BT (No font) Tj ET"), HELVETICA, &[])] {
        let ran = launch(&file).1.exits(2).says(&["a.pdf: the PDF cannot be read"]);
        assert!(!ran.stderr.contains("panick"), "{ran:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pdf_that_takes_too_much_memory_is_refused() {
    let widths = "<< /Type /Font /W [1 4000000000 500] >>";
    launch(&pdf(&stream("", ""), HELVETICA, &[widths])).1.exits(2).says(&["a.pdf: ", "limit of 512 MiB"]);
}

#[test]
fn a_standard_cjk_font_is_read() {
    let font = "/Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H \
                /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 >>]";
    assert_eq!(lines("BT /F 12 Tf 72 700 Td <65e5672c00200041> Tj ET", font, &[]), ["日本 A"]);
}

#[test]
fn a_graph_reads_one_as_its_input() {
    let bench = Bench::with_agent("echo read");
    bench.write("report", pdf(&stream("", "BT /F 10 Tf 72 700 Td (Rent rose 4%) Tj ET"), HELVETICA, &[]));
    bench.run(&["run", "quick", "--input", "report"]).exits(0);
    assert!(bench.prompt("01").contains("Rent rose 4%"));
}
