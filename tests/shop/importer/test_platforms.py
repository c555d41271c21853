import pytest


def offered(catalogue):
    return [(p.id, p.title, p.category, p.kind, p.price_cents, p.stock) for p in catalogue.products]


def skipped(catalogue):
    assert not any(row.is_fault for row in catalogue.report.skipped)
    return {row.line: row.reason.split(",")[0] for row in catalogue.report.skipped}


def test_woocommerce(read):
    catalogue = read(
        "ID,Type,SKU,Name,Published,Visibility in catalog,Description,Date sale price ends,"
        "In stock?,Stock,Sale price,Regular price,Categories,Parent\n"
        "2,variation,,Tee - S,1,visible,,,1,parent,15,20,,id:1\n"
        '1,variable,tee,Tee,1,visible,Soft\\ncotton,,1,5,,,"Sale, Men\\, boys > Tops > Tees",\n'
        "3,variation,tee-m,Tee - M,1,visible,,2030-01-01,1,parent,15,20,,id:1\n"
        '4,"simple, virtual",song,Song,1,visible,,,1,,,2,Music,\n'
        "5,simple,cap,Cap,1,visible,,,0,,,9,,\n"
        "6,variable,coat,Coat,'-1,visible,,,1,,,,,\n"
        "7,variation,coat-s,Coat - S,1,visible,,,1,,,90,,coat\n"
        "8,grouped,set,Set,1,visible,,,1,,,,,\n"
        "9,external,flag,Flag,1,visible,,,1,,,5,,\n"
        "10,simple,pin,Pin,1,hidden,,,1,,,5,,\n"
    )
    assert offered(catalogue) == [
        ("2", "Tee - S", "Men, boys", "Tees", 1500, 3),
        ("tee-m", "Tee - M", "Men, boys", "Tees", 2000, 2),
        ("song", "Song", "Music", "", 200, 100),
        ("cap", "Cap", "Uncategorized", "", 900, 0),
    ]
    assert catalogue.products[0].description == "Soft cotton"
    assert skipped(catalogue) == {
        3: "sold as its variants",
        7: "not published",
        8: "not published",
        9: "a group of products that have their own rows",
        10: "an external product",
        11: "hidden from the catalogue",
    }


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Product Category,Type,Published,Option1 Value,Option2 Value,"
        "Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Price,"
        "Variant Compare At Price,Image Src,Status",
        "URL handle,Title,Description,Product category,Type,Published on online store,"
        "Option1 value,Option2 value,SKU,Inventory tracker,Inventory quantity,Price,"
        "Price / International,Product image URL,Status",
    ],
    ids=["old", "new"],
)
def test_shopify(read, header):
    catalogue = read(
        f"{header}\n"
        "tee,Tee,<p>Soft</p>,Apparel > Tops,Shirts,TRUE,S,Red,'0012,shopify,4,19.50,25,a,active\n"
        "Tee,,,,,,M,Red,T,shopify,0,21.00,,,\n"
        "tee,,,,,,L,Red,T,shopify,-2,21.00,,,\n"
        "tee,,,,,,,,,,,,,b,\n"
        "mug,Mug,,,Mugs,TRUE,Default Title,,,,0,8.00,,,active\n"
        "cap,Cap,,,,TRUE,S,,,,1,9.00,,,draft\n"
        "cap,,,,,,M,,,,1,9.00,,,\n"
    )
    assert offered(catalogue) == [
        ("0012", "Tee - S, Red", "Apparel", "Shirts", 1950, 4),
        ("tee-m-red", "Tee - M, Red", "Apparel", "Shirts", 2100, 0),
        ("tee-l-red", "Tee - L, Red", "Apparel", "Shirts", 2100, 0),
        ("mug", "Mug", "Mugs", "Mugs", 800, 100),
    ]
    assert catalogue.products[1].description == "Soft"
    assert skipped(catalogue) == {
        5: "only another image of its product",
        7: "not published",
        8: "not published",
    }


def test_magento(read):
    unseen = "Not Visible Individually"
    catalogue = read(
        "sku,store_view_code,product_type,categories,name,product_online,visibility,price,"
        "special_price,special_price_to_date,qty,is_in_stock,manage_stock,"
        "configurable_variations,associated_skus\n"
        f"H-S,,simple,,Hoodie-S,1,{unseen},52.0000,40,12/31/30,100.0000,1,1,,\n"
        "H-S,fr,simple,,Sweat-S,,,60,,,,,,,\n"
        'H,,configurable,"Default Category/Men,Default Category/Men/Tops/Hoodies",Hoodie,1,'
        'Catalog,,,,0,1,1,"sku=H-S,size=S|sku=H-M,size=M",\n'
        f"H-M,,simple,,Hoodie-M,1,{unseen},52,40,1/2/30,7,0,1,,\n"
        "B,,simple,Default Category/Gear,Bag,2,Catalog,30,,,5,1,1,,\n"
        f"X,,simple,,Spare,1,{unseen},1,,,5,1,1,,\n"
        f"S,,simple,,Strap,1,{unseen},14,,,0,0,0,,\n"
        "G,,grouped,Default Category/Gear,Straps,1,Catalog,,,,0,1,1,,S=1.0000\n"
    )
    assert offered(catalogue) == [
        ("H-S", "Hoodie-S", "Men", "Hoodies", 4000, 100),
        ("H-M", "Hoodie-M", "Men", "Hoodies", 5200, 0),
        ("S", "Strap", "Gear", "", 1400, 100),
    ]
    assert skipped(catalogue) == {
        3: "one store view's changes to a product that has its own row",
        4: "sold as its variants",
        6: "not published",
        7: "hidden from the catalogue",
        9: "a group of products that have their own rows",
    }
